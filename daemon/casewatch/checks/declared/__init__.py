"""What the user declared: rules and drawn models."""
