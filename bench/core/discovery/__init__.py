"""What is installed, and what code it runs."""
