"""DNSMOS. Start with `model`; `fast` has its quicker form, and `graphs` what is exported."""
