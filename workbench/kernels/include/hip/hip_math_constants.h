// Nothing to add: hipRTC has these constants.
