"""Where circuits run, and circuits chained one after another."""
