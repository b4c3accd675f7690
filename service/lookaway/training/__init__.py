"""`lookaway train`: fine-tuning on TRL and PEFT, in the layouts that the engine serves."""
