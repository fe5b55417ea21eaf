"""What has been learned: the bank, its edits, its retrieval and its files."""
