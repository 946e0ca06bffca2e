defaults: [dnsmos, _self_]

summary: DNSMOS on the original's windows, for repeating published figures

changes:
  - The two networks, the windows, the mel bands and the polynomials are one graph.
  - Windows that overlap share their first four convolutions.
  - The original's rounding error is kept, so some windows of a clip of 17 s or more do not count.

network: {original_windows: true}
reference: {original_windows: true}
