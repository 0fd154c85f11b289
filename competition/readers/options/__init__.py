"""Files whose rows are not one pair with one label, made into such."""
