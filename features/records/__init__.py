"""Measures of how alike two values of a field are, by its kind."""
