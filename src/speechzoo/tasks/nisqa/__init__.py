"""Speech quality scores from NISQA."""
