"""What an ending means and what to do about it. Standard library only, so a gateway can import it."""
