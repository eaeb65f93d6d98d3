"""Sum rate with senders that are on or off."""
