"""Speech quality from Distill-MOS."""
