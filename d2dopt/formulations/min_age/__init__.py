"""The MinAge problem, its policies, and the models that evaluate them."""
