"""What the columns of a table mean, where the user does not say."""
