"""Models of objects on a table: their poses, perception, and how pushes move them."""
