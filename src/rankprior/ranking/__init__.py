"""From item posteriors to tables, slates, decisions and updates, whichever model made them."""
