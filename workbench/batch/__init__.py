"""The one engine for many images and videos: jobs, the workers that run them, and a journal to resume from."""
