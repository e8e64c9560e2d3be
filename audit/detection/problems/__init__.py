"""What needs attention? `review` leads the way."""
