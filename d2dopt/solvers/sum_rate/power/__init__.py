"""Sum rate with power control: each sender may use any share of its full power."""
