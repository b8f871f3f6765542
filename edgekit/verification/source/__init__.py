"""Is the converted graph the source model's?"""
