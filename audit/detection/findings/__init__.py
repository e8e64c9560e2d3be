"""What must a reader be told? These findings have figures, and get their message in `reports/messages.py`."""
