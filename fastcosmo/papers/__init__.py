"""The two papers' own choices, and our numbers beside theirs."""
