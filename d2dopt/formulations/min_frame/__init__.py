"""MinFrame: the shortest sequence of slots that serves every link."""
