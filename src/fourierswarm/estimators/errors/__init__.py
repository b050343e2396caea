"""How wrong a prediction may be, inside the training range and beyond it."""
