"""Which models and gateways there are, and in what order each kind of work tries them."""
