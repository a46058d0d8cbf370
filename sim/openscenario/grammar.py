"""Every element and attribute of OpenSCENARIO that is read. All else is refused, so that nothing is lost in silence."""

from sim.errors import unknown
from sim.openscenario.elements import Node

WITHOUT_EFFECT = {
    *("License", "Properties", "SceneGraphFile", "UsedArea", "MonitorDeclarations", "SetMonitorAction"),
    *("Axles", "TrailerHitch", "TrailerCoupler", "Controller", "AppearanceAction", "Sun", "DomeImage"),
}
"""Elements that move nothing, and that none of our sensors depends on. What is inside them is not looked at."""

_POSITIONS = (
    "WorldPosition RelativeWorldPosition RelativeObjectPosition RoadPosition RelativeRoadPosition LanePosition "
    "RelativeLanePosition RoutePosition TrajectoryPosition"
)
_CATALOGS = (
    "VehicleCatalog ControllerCatalog PedestrianCatalog MiscObjectCatalog EnvironmentCatalog ManeuverCatalog "
    "TrajectoryCatalog RouteCatalog"
)
_DISTANCE = "freespace rule value alongRoute coordinateSystem relativeDistanceType routingAlgorithm"
_STEADY = "TargetDistanceSteadyState TargetTimeSteadyState"

# A line has some elements, and then what each may hold: attributes in lower case, and elements, with * if several.
_TABLE = f"""
OpenSCENARIO: FileHeader ParameterDeclarations VariableDeclarations MonitorDeclarations CatalogLocations RoadNetwork
OpenSCENARIO: Entities Storyboard ParameterValueDistribution
FileHeader: author date description revMajor revMinor License Properties
ParameterDeclarations: ParameterDeclaration*
ParameterDeclaration: name parameterType value ConstraintGroup*
ConstraintGroup: ValueConstraint*
ValueConstraint SimulationTimeCondition: rule value
VariableDeclarations: VariableDeclaration*
VariableDeclaration: name variableType value
CatalogLocations: {_CATALOGS}
{_CATALOGS}: Directory
Directory: path
CatalogReference: catalogName entryName ParameterAssignments
ParameterAssignments ParameterValueSet: ParameterAssignment*
ParameterAssignment: parameterRef value
RoadNetwork: LogicFile SceneGraphFile UsedArea TrafficSignals
LogicFile ScenarioFile: filepath
TrafficSignals None DeleteEntityAction:

Entities: ScenarioObject*
ScenarioObject: name CatalogReference Vehicle Pedestrian MiscObject ObjectController*
ObjectController AssignControllerAction: name CatalogReference Controller
Vehicle Pedestrian MiscObject: name mass model3d ParameterDeclarations BoundingBox Properties
Vehicle: vehicleCategory role Performance Axles TrailerHitch TrailerCoupler
Pedestrian: pedestrianCategory role model
MiscObject: miscObjectCategory
BoundingBox: Center Dimensions
Center: x y z
Dimensions: length width height
Performance DynamicConstraints: maxSpeed maxAcceleration maxDeceleration
Performance: maxAccelerationRate maxDecelerationRate

Storyboard: Init Story* StopTrigger
Init: Actions
Actions: GlobalAction* Private*
Private: entityRef PrivateAction*
Story: name ParameterDeclarations Act*
Act: name ManeuverGroup* StartTrigger StopTrigger
ManeuverGroup: name maximumExecutionCount Actors CatalogReference* Maneuver*
Actors: selectTriggeringEntities EntityRef*
EntityRef: entityRef
Maneuver: name ParameterDeclarations Event*
Event: name priority maximumExecutionCount Action* StartTrigger
Action: name GlobalAction PrivateAction

GlobalAction: EnvironmentAction EntityAction ParameterAction VariableAction SetMonitorAction
EnvironmentAction: Environment CatalogReference
Environment: name ParameterDeclarations TimeOfDay Weather RoadCondition
TimeOfDay: animation dateTime
Weather: cloudState fractionalCloudCover atmosphericPressure temperature Sun Fog Precipitation Wind DomeImage
Fog: visualRange
Precipitation: precipitationType intensity precipitationIntensity
Wind: direction speed
RoadCondition: frictionScaleFactor wetness Properties
EntityAction: entityRef AddEntityAction DeleteEntityAction
ParameterAction: parameterRef SetAction ModifyAction
VariableAction: variableRef SetAction ModifyAction
ModifyAction: Rule
Rule: AddValue MultiplyByValue
SetAction AddValue MultiplyByValue AbsoluteTargetSpeed AbsoluteTargetLane AbsoluteTargetLaneOffset: value

PrivateAction: LongitudinalAction LateralAction SynchronizeAction TeleportAction RoutingAction AppearanceAction
PrivateAction: ControllerAction ActivateControllerAction
ControllerAction: ActivateControllerAction AssignControllerAction
ActivateControllerAction: controllerRef objectControllerRef lateral longitudinal animation lighting
AssignControllerAction: activateLateral activateLongitudinal activateAnimation activateLighting ObjectController
TeleportAction AddEntityAction AcquirePositionAction: Position
LongitudinalAction: SpeedAction LongitudinalDistanceAction
SpeedAction: SpeedActionDynamics SpeedActionTarget
SpeedActionDynamics LaneChangeActionDynamics: dynamicsShape dynamicsDimension value followingMode
SpeedActionTarget: AbsoluteTargetSpeed RelativeTargetSpeed
RelativeTargetSpeed: entityRef value speedTargetValueType continuous
LongitudinalDistanceAction: entityRef continuous distance timeGap freespace displacement coordinateSystem
LongitudinalDistanceAction: DynamicConstraints
LateralAction: LaneChangeAction LaneOffsetAction
LaneChangeAction: targetLaneOffset LaneChangeActionDynamics LaneChangeTarget
LaneChangeTarget: AbsoluteTargetLane RelativeTargetLane
RelativeTargetLane RelativeTargetLaneOffset: entityRef value
LaneOffsetAction: continuous LaneOffsetActionDynamics LaneOffsetTarget
LaneOffsetActionDynamics: dynamicsShape maxLateralAcc
LaneOffsetTarget: AbsoluteTargetLaneOffset RelativeTargetLaneOffset
SynchronizeAction: masterEntityRef targetTolerance targetToleranceMaster TargetPositionMaster TargetPosition FinalSpeed
FinalSpeed: AbsoluteSpeed RelativeSpeedToMaster
AbsoluteSpeed: value {_STEADY}
RelativeSpeedToMaster: value speedTargetValueType {_STEADY}
TargetDistanceSteadyState: distance
TargetTimeSteadyState: time
RoutingAction: AssignRouteAction AcquirePositionAction FollowTrajectoryAction
AssignRouteAction RouteRef: Route CatalogReference
Route: name closed ParameterDeclarations Waypoint*
Waypoint: routeStrategy Position
FollowTrajectoryAction: initialDistanceOffset TrajectoryRef TimeReference TrajectoryFollowingMode
FollowTrajectoryAction TrajectoryRef: Trajectory CatalogReference
TimeReference: None Timing
Timing: domainAbsoluteRelative offset scale
TrajectoryFollowingMode: followingMode
Trajectory: name closed ParameterDeclarations Shape
Shape: Polyline Clothoid ClothoidSpline
Polyline: Vertex*
Vertex: time Position
Clothoid: curvature curvatureDot curvaturePrime length startTime stopTime Position
ClothoidSpline: timeEnd ClothoidSplineSegment*
ClothoidSplineSegment: curvatureStart curvatureEnd length hOffset timeStart PositionStart

Position PositionStart TargetPosition TargetPositionMaster: {_POSITIONS}
WorldPosition: x y z h p r
RelativeWorldPosition RelativeObjectPosition: entityRef dx dy dz Orientation
RoadPosition: roadId s t Orientation
RelativeRoadPosition: entityRef ds dt Orientation
LanePosition: roadId laneId s offset Orientation
RelativeLanePosition: entityRef dLane ds dsLane offset Orientation
RoutePosition: RouteRef InRoutePosition Orientation
InRoutePosition: FromRoadCoordinates FromLaneCoordinates
FromRoadCoordinates: pathS t
FromLaneCoordinates: pathS laneId laneOffset
TrajectoryPosition: s t TrajectoryRef Orientation
Orientation: type h p r

StartTrigger StopTrigger: ConditionGroup*
ConditionGroup: Condition*
Condition: name delay conditionEdge ByEntityCondition ByValueCondition
ByValueCondition: SimulationTimeCondition StoryboardElementStateCondition ParameterCondition VariableCondition
StoryboardElementStateCondition: storyboardElementType storyboardElementRef state
ParameterCondition: parameterRef rule value
VariableCondition: variableRef rule value
ByEntityCondition: TriggeringEntities EntityCondition
TriggeringEntities: triggeringEntitiesRule EntityRef*
EntityCondition: CollisionCondition TimeHeadwayCondition TimeToCollisionCondition AccelerationCondition SpeedCondition
EntityCondition: StandStillCondition RelativeSpeedCondition TraveledDistanceCondition ReachPositionCondition
EntityCondition: DistanceCondition RelativeDistanceCondition AngleCondition
CollisionCondition: EntityRef ByType
ByType: type objectType
TimeHeadwayCondition RelativeDistanceCondition: entityRef {_DISTANCE}
TimeToCollisionCondition: TimeToCollisionConditionTarget {_DISTANCE}
TimeToCollisionConditionTarget: Position EntityRef
DistanceCondition: Position {_DISTANCE}
AccelerationCondition SpeedCondition: rule value direction
RelativeSpeedCondition: entityRef rule value
StandStillCondition: duration
TraveledDistanceCondition: value
ReachPositionCondition: tolerance Position
AngleCondition: angleType angle angleTolerance coordinateSystem

ParameterValueDistribution: ScenarioFile Deterministic Stochastic
Deterministic: DeterministicSingleParameterDistribution* DeterministicMultiParameterDistribution*
DeterministicSingleParameterDistribution: parameterName DistributionSet DistributionRange
DistributionSet ProbabilityDistributionSet: Element*
Element: value weight
DistributionRange: stepWidth Range
Range: lowerLimit upperLimit
DeterministicMultiParameterDistribution: ValueSetDistribution
ValueSetDistribution: ParameterValueSet*
Stochastic: numberOfTestRuns randomSeed StochasticDistribution*
StochasticDistribution: parameterName ProbabilityDistributionSet NormalDistribution UniformDistribution Histogram
NormalDistribution: expectedValue variance Range
UniformDistribution: Range
Histogram: Bin*
Bin: weight Range
"""


def _read(table: str) -> dict[str, set[str]]:
    grammar: dict[str, set[str]] = {}
    for tags, _, parts in (line.partition(":") for line in table.splitlines()):
        for tag in tags.split():
            grammar.setdefault(tag, set()).update(parts.split())
    return grammar


GRAMMAR = _read(_TABLE)


def check_grammar(node: Node) -> None:
    if node.tag in WITHOUT_EFFECT:
        return
    allowed, seen = GRAMMAR[node.tag], set()
    for name in node.attributes:
        if name not in allowed:
            known = sorted(it for it in allowed if it[0].islower())
            raise node.error(f"not supported: {unknown('attribute', name, known)}", name)
    for child in node.children:
        if f"{child.tag}*" not in allowed:
            if child.tag not in allowed or child.tag[0].islower():
                known = sorted(it.rstrip("*") for it in allowed if it[0].isupper())
                raise child.error(f"not supported; {node.tag} can hold {', '.join(known) or 'no element'}")
            if child.tag in seen:
                raise child.error(f"{node.tag} can hold only one")
            seen.add(child.tag)
        check_grammar(child)
