"""What `bench new` starts a plugin of each kind from. The word `template` stands for its name."""
