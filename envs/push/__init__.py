"""A Sawyer arm that rearranges objects on a table by pushing them with a rod."""
