"""Shape statistics and measurements. They work on points alone, and never open an image or draw a figure."""
