"""Speech, background and overall quality from DNSMOS."""
