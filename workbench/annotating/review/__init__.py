"""Looking over many examples, and accepting or rejecting them."""
