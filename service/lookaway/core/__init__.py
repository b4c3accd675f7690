"""What every other package needs: errors, settings, files and the terminal."""
