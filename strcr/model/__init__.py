"""The `Network` interface, the recognizers behind it, and the model file."""
