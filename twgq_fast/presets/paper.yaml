# PyMARL's QMIX settings, which the paper keeps. They are Config's own defaults.
