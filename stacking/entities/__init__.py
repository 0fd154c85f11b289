"""From whole tables to entities: candidates, guessed labels, clusters and links."""
