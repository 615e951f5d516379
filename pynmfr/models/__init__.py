"""The models that are fitted, their fixed terms, and the functions that read them."""
