"""What an algorithm practises on: simulated rigs, or Gymnasium environments."""
