"""Did the device compute each layer rightly, given what the layer read?"""
