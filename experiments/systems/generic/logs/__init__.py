"""The same model, trained offline from logs."""
