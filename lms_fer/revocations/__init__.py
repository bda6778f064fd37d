"""A log of erasures and revocations, stored outside the database so that a restore keeps them."""
