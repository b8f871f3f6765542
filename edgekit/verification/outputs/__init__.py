"""Do the outputs agree with the source model's?"""
