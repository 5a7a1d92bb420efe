"""The whole sample from its measured spectra: components, their maps, and the predicted cube."""
