"""Reading what people write, for both levels and banks."""
