"""Every Redis key name and Lua script, and the ways to reach a store that runs them."""
