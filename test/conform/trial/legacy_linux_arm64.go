package main

func legacyForms() []form { return nil }
