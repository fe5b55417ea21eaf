"""Banks in the JSON format of HExA's authors."""
