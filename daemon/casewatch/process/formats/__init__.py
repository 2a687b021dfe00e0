"""BPMN, PNML and SVG."""
