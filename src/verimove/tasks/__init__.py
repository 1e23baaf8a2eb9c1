"""What people do with true frames: finding routes, and training agents."""
