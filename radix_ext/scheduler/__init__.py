"""What the plugin does inside SGLang's scheduler loop."""
