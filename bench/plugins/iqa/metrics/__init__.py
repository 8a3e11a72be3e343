"""What the boards report about an attack, a defense or a model."""
