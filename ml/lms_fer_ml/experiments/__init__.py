"""Reproductions of published experiments. Only the `ml` command imports them."""
