"""Tables, plots and HTML, which several commands share."""
