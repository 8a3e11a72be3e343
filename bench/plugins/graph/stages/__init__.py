"""What workers run: prepare → train → explain → attack, and the scoring of each."""
