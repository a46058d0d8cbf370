"""Small OpenSCENARIO and OpenDRIVE files. A car is 4 m by 2 m, with its centre 1 m ahead of its rear axle."""


def tag(name, /, *inner, **attributes):
    """A name such as A/B nests B in A."""
    outer, _, last = name.rpartition("/")
    written = "".join(
        f' {key.rstrip("_")}="{str(it).lower() if type(it) is bool else it}"' for key, it in attributes.items()
    )
    text = f"<{last}{written}>{''.join(inner)}</{last}>\n"
    return tag(outer, text) if outer else text


def lanes(left=(3.5,), right=(3.5, 3.5), s=0):
    def side(name, widths, sign):
        widths = [it if isinstance(it, dict) else {"a": it} for it in widths]
        return tag(
            name,
            *(
                tag("lane", tag("width", sOffset=0, **it), id=sign * n, type="driving")
                for n, it in enumerate(widths, 1)
            ),
        )

    return tag("laneSection", side("left", left, 1), side("right", right, -1), s=s)


def road(*more, shape="<line/>", length=2000, sections=None, id=0, x=0, y=0, hdg=0, **attributes):
    plan = tag("planView/geometry", shape, s=0, x=x, y=y, hdg=hdg, length=length)
    return tag("road", plan, tag("lanes", sections or lanes()), *more, id=id, length=length, **attributes)


def vehicle(name="car", category="car", most=10):
    box = tag("BoundingBox", tag("Center", x=1, y=0, z=0.75), tag("Dimensions", length=4, width=2, height=1.5))
    limits = tag("Performance", maxSpeed=70, maxAcceleration=most, maxDeceleration=most)
    return tag("Vehicle", box, limits, name=name, vehicleCategory=category)


WALKER = tag(
    "Pedestrian",
    tag("BoundingBox", tag("Center", x=0, y=0, z=0.9), tag("Dimensions", length=0.5, width=0.5, height=1.8)),
    name="walker",
    mass=70,
    pedestrianCategory="pedestrian",
)


def in_lane(s, lane=-1, *inner, road=0, **more):
    return tag("LanePosition", *inner, roadId=road, laneId=lane, s=s, **more)


def teleport(position):
    return tag("PrivateAction/TeleportAction/Position", position)


def speed(to, shape="step", dimension="time", value=0, **more):
    target = to if str(to).startswith("<") else tag("AbsoluteTargetSpeed", value=to)
    dynamics = tag("SpeedActionDynamics", dynamicsShape=shape, dynamicsDimension=dimension, value=value, **more)
    return tag("PrivateAction/LongitudinalAction/SpeedAction", dynamics, tag("SpeedActionTarget", target))


def lane_change(target, shape="sinusoidal", dimension="time", value=4, **more):
    dynamics = tag("LaneChangeActionDynamics", dynamicsShape=shape, dynamicsDimension=dimension, value=value)
    target = target if isinstance(target, str) else tag("AbsoluteTargetLane", value=target)
    return tag("PrivateAction/LateralAction/LaneChangeAction", dynamics, tag("LaneChangeTarget", target), **more)


def follow(shape, timing="<None/>"):
    return tag(
        "PrivateAction/RoutingAction/FollowTrajectoryAction",
        tag("TrajectoryRef/Trajectory", tag("Shape", shape), name="way", closed=False),
        tag("TimeReference", timing),
        tag("TrajectoryFollowingMode", followingMode="position"),
    )


def polyline(*points):
    """Each is x, y and a time."""
    return tag("Polyline", *(tag("Vertex", tag("Position/WorldPosition", x=x, y=y), time=t) for x, y, t in points))


def condition(test, delay=0, edge="none", of=None):
    if of:
        entities = tag("TriggeringEntities", tag("EntityRef", entityRef=of), triggeringEntitiesRule="any")
        test = tag("ByEntityCondition", entities, tag("EntityCondition", test))
    return tag("Condition", test if of else tag("ByValueCondition", test), name="c", delay=delay, conditionEdge=edge)


def at(seconds, rule="greaterOrEqual", **more):
    return condition(tag("SimulationTimeCondition", value=seconds, rule=rule), **more)


def state(name, which, kind="action", **more):
    test = tag("StoryboardElementStateCondition", storyboardElementType=kind, storyboardElementRef=name, state=which)
    return condition(test, **more)


def event(name, action, *conditions, priority="parallel", runs=1):
    """Its action has the same name."""
    trigger = tag("StartTrigger/ConditionGroup", *conditions) if conditions else ""
    return tag(
        "Event", tag("Action", action, name=name), trigger, name=name, priority=priority, maximumExecutionCount=runs
    )


def act(*events, actor="Other", stop=None, name="act"):
    actors = tag("Actors", tag("EntityRef", entityRef=actor), selectTriggeringEntities=False)
    group = tag(
        "ManeuverGroup", actors, tag("Maneuver", *events, name="maneuver"), name="group", maximumExecutionCount=1
    )
    return tag("Act", group, tag("StopTrigger/ConditionGroup", stop) if stop else "", name=name)


def parameters(**values):
    declared = (tag("ParameterDeclaration", name=name, parameterType="double", value=it) for name, it in values.items())
    return tag("ParameterDeclarations", *declared)


def scenario(*acts, ego=None, other=None, body=None, head="", init="", stop=None):
    """Unless given, we are at 50 m in lane -1 and Other is at 100 m in lane -2, both at 10 m/s, for 10 s."""
    ego = ego or teleport(in_lane(50)) + speed(10)
    other = teleport(in_lane(100, -2)) + speed(10) if other is None else other
    return tag(
        "OpenSCENARIO",
        tag("FileHeader", revMajor=1, revMinor=3),
        head,
        tag("RoadNetwork/LogicFile", filepath="road.xodr"),
        tag(
            "Entities",
            tag("ScenarioObject", vehicle(), name="Ego"),
            tag("ScenarioObject", body or vehicle(), name="Other"),
        ),
        tag(
            "Storyboard",
            tag("Init/Actions", init, tag("Private", other, entityRef="Other"), tag("Private", ego, entityRef="Ego")),
            tag("Story", *acts, name="story") if acts else "",
            tag("StopTrigger/ConditionGroup", stop or at(10)),
        ),
    )


def variation(*distributions, kind="Deterministic", **attributes):
    inner = tag("ScenarioFile", filepath="test.xosc"), tag(kind, *distributions, **attributes)
    return tag("OpenSCENARIO", tag("FileHeader", revMajor=1, revMinor=3), tag("ParameterValueDistribution", *inner))


def each(name, *values):
    elements = tag("DistributionSet", *(tag("Element", value=it) for it in values))
    return tag("DeterministicSingleParameterDistribution", elements, parameterName=name)
