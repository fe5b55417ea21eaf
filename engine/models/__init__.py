"""Language models behind one small chat interface."""
