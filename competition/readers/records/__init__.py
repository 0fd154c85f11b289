"""Reading records: from two tables and a file of id pairs, or from twin columns."""
