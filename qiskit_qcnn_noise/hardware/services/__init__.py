"""What takes the jobs of each kind of backend."""
