"""All of Nova: its resources, scheduler, conductor, API and drivers."""
